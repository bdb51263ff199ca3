"""The one path of a table through plan, measure, detect and diagnose. Commands differ only in what they save."""
