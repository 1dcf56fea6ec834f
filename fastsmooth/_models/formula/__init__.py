"""From a formula and a table to float arrays: parse, evaluate, lay out columns, pick rows."""
