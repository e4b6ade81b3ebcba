"""Reports: tables and plots in one self-contained HTML page, and the tables as CSV."""
