exceptions:
- {namespace: team-*, name: orphaned, reason: kept for now, expires: 2999-01-31}
