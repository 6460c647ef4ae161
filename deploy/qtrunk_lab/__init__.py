"""The lab: a whole qtrunk network on one machine."""
