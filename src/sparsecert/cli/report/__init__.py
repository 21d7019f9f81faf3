"""The parts of a report: one HTML page that loads nothing and runs no script."""
