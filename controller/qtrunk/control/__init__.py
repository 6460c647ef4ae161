"""The controller: desired state, its reconciliation with the agents, and the faces over it."""
