"""The vault in a PostgreSQL database, which several machines can share."""
