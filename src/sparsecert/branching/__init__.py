"""What every exact solver shares."""
