"""Everything that turns results into messages and files."""
