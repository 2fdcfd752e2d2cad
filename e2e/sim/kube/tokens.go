package kube

import (
	"crypto/rand"
	"net/http"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// Account is the service account of the pods that a fleet's broker is meant to serve.
const Account = "runner"

// claims are what a token says.
type claims struct {
	account, audience, pod string
	uid                    types.UID
}

// Token returns a projected token of a pod, which is valid while that exists.
func (s *Server) Token(pod, account, audience string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := "eyJ" + rand.Text()
	s.tokens[token] = claims{account, audience, pod, s.pods[pod].UID}
	return token
}

// heldReview closes begun when it is asked for, and is answered once released is closed.
type heldReview struct{ begun, released chan struct{} }

// HoldReview delays the answer to the next review of a token until release is called.
func (s *Server) HoldReview(token string) (begun <-chan struct{}, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := heldReview{make(chan struct{}), make(chan struct{})}
	s.reviews[token] = held
	return held.begun, func() { close(held.released) }
}

func (s *Server) reviewToken(r *http.Request) (any, *apierrors.StatusError) {
	review, err := decode[authenticationv1.TokenReview](r)
	if err != nil {
		return nil, err
	}
	if held, ok := s.reviews[review.Spec.Token]; ok {
		delete(s.reviews, review.Spec.Token)
		close(held.begun)
		s.mu.Unlock() // Other requests go on meanwhile.
		<-held.released
		s.mu.Lock()
	}
	c := s.tokens[review.Spec.Token]
	if pod := s.pods[c.pod]; pod != nil && pod.UID == c.uid && slices.Contains(review.Spec.Audiences, c.audience) {
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, Audiences: []string{c.audience}, User: authenticationv1.UserInfo{
			Username: "system:serviceaccount:" + Namespace + ":" + c.account,
			Extra: map[string]authenticationv1.ExtraValue{
				"authentication.kubernetes.io/pod-name": {c.pod}, "authentication.kubernetes.io/pod-uid": {string(c.uid)},
			},
		}}
	}
	return review, nil
}
