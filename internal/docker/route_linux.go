package docker

import (
	"encoding/binary"
	"net"
	"syscall"
)

// defaultRouteMTU returns 0 where there is no default route. It asks netlink,
// because /proc/net/route lacks the MTU that Cilium and others set on the route itself.
func defaultRouteMTU() int {
	dump, err := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_UNSPEC)
	if err != nil {
		return 0
	}
	messages, _ := syscall.ParseNetlinkMessage(dump)
	// IPv4 comes first, and within a family the preferred route.
	for _, message := range messages {
		var route syscall.RtMsg
		if _, err := binary.Decode(message.Data, binary.NativeEndian, &route); err != nil || message.Header.Type != syscall.RTM_NEWROUTE {
			continue
		}
		if route.Dst_len == 0 && route.Table == syscall.RT_TABLE_MAIN && route.Type == syscall.RTN_UNICAST {
			attributes, _ := syscall.ParseNetlinkRouteAttr(&message)
			return routeMTU(attributes)
		}
	}
	return 0
}

// routeMTU returns the route's own MTU, or else that of its interface.
func routeMTU(attributes []syscall.NetlinkRouteAttr) (mtu int) {
	for _, attribute := range attributes {
		switch attribute.Attr.Type {
		case syscall.RTA_METRICS:
			// Metrics are in the order of their types, and only the lock, also of 4 bytes, comes before the MTU.
			metrics := make([]struct {
				syscall.RtAttr
				Value uint32
			}, min(len(attribute.Value)/8, 2))
			_, _ = binary.Decode(attribute.Value, binary.NativeEndian, metrics)
			for _, metric := range metrics {
				if metric.Type == syscall.RTAX_MTU {
					return int(metric.Value)
				}
			}
		case syscall.RTA_OIF:
			if link, err := net.InterfaceByIndex(int(binary.NativeEndian.Uint32(attribute.Value))); err == nil {
				mtu = link.MTU
			}
		}
	}
	return mtu
}
