"""Neural-network and image operators for small Arm boards: NumPy in, NumPy out."""
