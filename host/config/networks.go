package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Networks is a set of IP addresses and ranges. The zero value is empty. It is
// also the value of a command-line flag.
type Networks struct {
	ranges  map[netip.Prefix]bool
	lengths []int
}

// Set adds addresses or CIDR ranges, with commas between them.
func (n *Networks) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if address, notAddress := netip.ParseAddr(text); notAddress == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return fmt.Errorf("%q is neither an IP address nor a range such as 10.0.0.0/8", text)
		}
		n.add(network.Masked())
	}
	return nil
}

func (n *Networks) add(network netip.Prefix) {
	const mappingBits = 96
	if network.Addr().Is4In6() {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappingBits)
	}
	if n.ranges == nil {
		n.ranges = map[netip.Prefix]bool{}
	}
	n.ranges[network] = true
	if !slices.Contains(n.lengths, network.Bits()) {
		n.lengths = append(n.lengths, network.Bits())
	}
}

// Contains reports whether the address is in the set.
func (n *Networks) Contains(address netip.Addr) bool {
	return slices.ContainsFunc(n.lengths, func(length int) bool {
		network, err := address.Unmap().Prefix(length)
		return err == nil && n.ranges[network]
	})
}

func (n *Networks) String() string {
	var texts []string
	for network := range n.ranges {
		texts = append(texts, network.String())
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}

// Type names the flag's value in help.
func (*Networks) Type() string { return "addresses" }
