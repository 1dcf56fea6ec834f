"""The smoothers: what they share is here, and each solver is in a subpackage."""
