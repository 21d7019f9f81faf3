"""The engine of OMP that works on true residuals, with an updated QR factorisation."""
