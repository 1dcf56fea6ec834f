"""Each module lists its `JOBS`, and imports a library only inside the function that uses it."""
