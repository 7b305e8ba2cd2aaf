"""Where the table lies in a text file, and the parsing of its chunks."""
