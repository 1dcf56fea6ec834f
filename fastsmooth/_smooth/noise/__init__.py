"""What noise a series has, for every smoother and route: finding it, and allowing for it."""
