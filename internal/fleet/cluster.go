package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runner-init/runner-init/internal/buildinfo"
)

// callLimit bounds one call to the API server or to GitHub.
const callLimit = 10 * time.Second

// cluster is the API server, for one namespace. It has a plain REST client for
// each group, since client-go's typed ones compile and link every group there is.
type cluster struct {
	host, namespace                                   string
	core, coordination, authentication, authorization *rest.RESTClient
}

// findCluster looks where kubectl does. An empty namespace is the kubeconfig's, or the pod's own.
func findCluster(namespace string) (*cluster, error) {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), new(clientcmd.ConfigOverrides))
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("cannot find a cluster; set KUBECONFIG, or run in a pod that has a service account's token")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	current, _, _ := kubeconfig.Namespace() // It fails only where ClientConfig does.
	c := &cluster{host: config.Host, namespace: cmp.Or(namespace, current)}

	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = component + "/" + buildinfo.Version()
	config.QPS = -1 // One queue for all calls would hold up a busy mark. Each kind of call has its own budget.
	for client, group := range map[**rest.RESTClient]schema.GroupVersion{
		&c.core:           corev1.SchemeGroupVersion,
		&c.coordination:   coordinationv1.SchemeGroupVersion,
		&c.authentication: authenticationv1.SchemeGroupVersion,
		&c.authorization:  authorizationv1.SchemeGroupVersion,
	} {
		config.GroupVersion, config.APIPath = &group, "/apis"
		if group.Group == "" {
			config.APIPath = "/api"
		}
		if *client, err = rest.RESTClientFor(config); err != nil {
			return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
	}
	return c, nil
}

// send makes a request, and decodes its answer.
func send[T any, Object interface {
	*T
	runtime.Object
}](ctx context.Context, request *rest.Request) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	answer := Object(new(T))
	return answer, request.Do(ctx).Into(answer)
}

func (c *cluster) getPod(ctx context.Context, name string) (*corev1.Pod, error) {
	return send[corev1.Pod](ctx, c.core.Get().Namespace(c.namespace).Resource("pods").Name(name))
}

func (c *cluster) listPods(ctx context.Context, selector string) ([]*pod, error) {
	list, err := send[corev1.PodList](ctx, c.core.Get().Namespace(c.namespace).Resource("pods").Param("labelSelector", selector))
	var pods []*pod
	for i := range list.Items {
		pods = append(pods, podOf(&list.Items[i]))
	}
	return pods, err
}

// metadataPatch is a merge patch of a pod's metadata, in which nil removes a key.
type metadataPatch struct {
	// UID keeps the patch from a new pod of the same name.
	UID types.UID `json:"uid"`
	// ResourceVersion, if set, keeps it from a pod that has changed.
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

func (c *cluster) patchPod(ctx context.Context, name string, patch metadataPatch) (*corev1.Pod, error) {
	body, _ := json.Marshal(map[string]metadataPatch{"metadata": patch}) // Strings always encode.
	return send[corev1.Pod](ctx, c.core.Patch(types.MergePatchType).Namespace(c.namespace).Resource("pods").Name(name).Body(body))
}

// transport makes requests with the cluster's credentials.
func (c *cluster) transport() http.RoundTripper {
	if client := c.core.Client; client != nil && client.Transport != nil {
		return client.Transport
	}
	return http.DefaultTransport
}

// addressOf returns where other pods reach a listener: at the IP by which the API server is reached, unless it has one.
func (c *cluster) addressOf(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		conn, err := net.Dial("udp", net.JoinHostPort(c.core.Get().URL().Hostname(), "443")) // It only picks a route.
		if err != nil {
			return ""
		}
		defer func() { _ = conn.Close() }()
		address.IP = conn.LocalAddr().(*net.UDPAddr).IP
	}
	return address.String()
}
