// Package fleetapi is the protocol between runner-init and runner-fleet, and its client.
package fleetapi

// DeadlinePath answers a GET with the caller's [Deadline].
const DeadlinePath = "/v1/deadline"

// Deadline tells a pod when it will be killed.
type Deadline struct {
	// SecondsLeft is nil unless the pod is being deleted. It is no time of day, as the clocks may differ.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
}
