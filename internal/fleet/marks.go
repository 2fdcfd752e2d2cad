package fleet

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/runner-init/runner-init/internal/tidy"
)

// The marks. The first is a label, and the others are annotations.
const (
	busyLabel    = "runner-init.github.io/busy"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	deletionCost = "controller.kubernetes.io/pod-deletion-cost"
	jobURL       = "runner-init.github.io/job"
)

// recordKey is the annotation that holds a pod's [record].
const recordKey = "runner-init.github.io/fleet"

// marks maps the key of a label or an annotation to its value.
type marks map[string]string

func busyMarks(url string) marks {
	m := marks{busyLabel: "true", doNotDisrupt: "true", safeToEvict: "false", deletionCost: "1000"}
	if url != "" {
		m[jobURL] = url
	}
	return m
}

// idleMarks has one, because without it a pod's emptyDir keeps its node from being removed.
func idleMarks() marks { return marks{safeToEvict: "true"} }

// webAddress returns a URL from a pod if it is fit to be copied, or else "".
func webAddress(text string) string {
	const maxLength = 512
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.String() != text || tidy.Line(text, maxLength) != text {
		return ""
	}
	return text
}

// record is what a new leader must know of a pod. It is written together with the marks.
type record struct {
	progress
	// Marks are the keys that the fleet has set. A key that it has not is the template's.
	Marks []string `json:"marks,omitempty"`
}

// recordOf returns a pod's record. One that is damaged counts as none.
func recordOf(p *pod) (r record, found bool) {
	if json.Unmarshal([]byte(p.Annotations[recordKey]), &r) != nil {
		return record{}, false
	}
	return r, true
}

// patchFor returns the patch that leaves a pod with the wanted marks and a record
// of the progress. It is empty if the pod has them. With neither, it removes the record.
func patchFor(p *pod, wanted marks, progress progress) metadataPatch {
	patch := metadataPatch{UID: p.UID, Labels: map[string]*string{}, Annotations: map[string]*string{}}
	before, _ := recordOf(p)
	after := record{progress: progress}
	for _, key := range []string{busyLabel, doNotDisrupt, safeToEvict, deletionCost, jobURL} {
		present, changes := p.Annotations, patch.Annotations
		if key == busyLabel {
			present, changes = p.Labels, patch.Labels
		}
		if _, isSet := present[key]; isSet && !slices.Contains(before.Marks, key) {
			continue
		}
		if wanted[key] != "" {
			after.Marks = append(after.Marks, key)
		}
		change(changes, key, present[key], wanted[key])
	}
	encoded, _ := json.Marshal(after) // Numbers and strings always encode.
	if string(encoded) == "{}" {
		encoded = nil
	}
	change(patch.Annotations, recordKey, p.Annotations[recordKey], string(encoded))
	return patch
}

// change adds to a patch what turns one value of a key into another. An empty value is none.
func change(changes map[string]*string, key, from, to string) {
	switch to {
	case from:
	case "":
		changes[key] = nil
	default:
		changes[key] = &to
	}
}

func (p metadataPatch) isEmpty() bool { return len(p.Labels)+len(p.Annotations) == 0 }

// protects reports whether the patch marks a pod as busy that is not so marked.
func (p metadataPatch) protects() bool {
	return p.Labels[busyLabel] != nil || p.Annotations[doNotDisrupt] != nil
}
