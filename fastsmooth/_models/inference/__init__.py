"""Tests of terms and of nested models, and measures of how terms overlap."""
