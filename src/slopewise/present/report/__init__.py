"""The HTML report and its what-if form."""
