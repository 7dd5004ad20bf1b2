exceptions:
  - {name: unused, reason: The billing job reads it through the API}
  - {name: inherits, reason: Until the shop has moved, expires: 2020-01-31}
