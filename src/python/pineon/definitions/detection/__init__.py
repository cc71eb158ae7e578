"""What detectors end in."""
