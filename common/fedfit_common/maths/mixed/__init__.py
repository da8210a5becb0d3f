"""Random effects, in lme4's form: a group's are Lambda u, with u standard normal."""
