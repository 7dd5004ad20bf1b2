exceptions:
- {source: platform/untargeted, states: [untargeted], reason: known}
