"""Read and write tables as CSV, TSV and spreadsheet workbooks."""
