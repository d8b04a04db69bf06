"""report.html: a command's results as one page that needs no network."""
