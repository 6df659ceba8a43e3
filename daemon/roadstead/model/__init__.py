"""Internal. Parsed, validated and immutable objects. Parsing raises InvalidFieldError."""
