exceptions:
- name: gone
  reason: until spring
  expires: 2020-03-01
