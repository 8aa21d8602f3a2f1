//! The Supervisor: knows the state of workflows, explains what is wrong, and acts only within policy.
