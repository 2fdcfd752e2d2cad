// Package fleet is runner-fleet, the companion of a namespace of runner pods.
//
// Every replica watches the pods. The one that holds the Lease runs a tracker
// for each, which follows the pod's /status, counts its jobs and exits, and
// keeps its marks current. What a new leader must know is in one annotation of
// the pod, so the fleet stores nothing else.
//
// A status comes from inside a job's container and may be forged. So each pod
// has its own goroutines and its own budgets, and nothing is done on GitHub
// because of a status.
package fleet
