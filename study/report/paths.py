"""The paths of the report's files, relative to the run directory."""

PAGE_PATH = "analysis/report.html"
# The page loads `EXAMPLES_FILE_NAME` through a relative URL, so both files must be in the same directory.
EXAMPLES_FILE_NAME = "report-examples.js"
EXAMPLES_PATH = f"analysis/{EXAMPLES_FILE_NAME}"
