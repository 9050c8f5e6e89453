package main

// This scenario compares a guest that seeds a random number generator during initialization with the plain echo guest.
func init() {
	seeded := workload{"seeded", echo.native, generateOrders}
	register(scenario{name: "seeded/echo", subject: seeded.onSluice, peer: "Sluice, no generator", baseline: echo.onSluice})
}
