exceptions:
- {namespace: '*', reason: known}
