"""Makes files of each format, as their own programs or libraries write them."""
