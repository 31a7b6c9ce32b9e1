"""The pages and files that people read: the report, the audit and the scores."""
