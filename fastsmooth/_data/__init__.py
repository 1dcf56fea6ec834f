"""The input rule: what users hold becomes checked float64 arrays, with the way back to labels."""
