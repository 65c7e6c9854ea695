"""Reading, searching, listing and checking what a collection holds."""
