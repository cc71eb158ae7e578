"""The workloads, the code that times them, and the saved figures. `./dev bench` drives it."""
