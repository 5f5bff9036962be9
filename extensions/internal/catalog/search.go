package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/quintet-operators/quintet/extensions/internal/fbc"
	"github.com/quintet-operators/quintet/extensions/internal/resolution"
)

// Listing is one channel of one package.
type Listing struct {
	Catalog string `json:"catalog"`
	Package string `json:"package"`
	// Channel is empty for the bundles that are in none.
	Channel string `json:"channel"`
	// Versions are in the order in which a first install prefers them.
	Versions []string `json:"versions"`
}

// Search lists the packages whose name holds a word, in any case, and the flaws of those packages.
func (v View) Search(word string) (listings []Listing, flaws []string, err error) {
	listings = []Listing{}
	for _, catalog := range v {
		for _, name := range catalog.Packages() {
			if !strings.Contains(strings.ToLower(name), strings.ToLower(word)) {
				continue
			}
			offers, err := View{catalog}.Offers(name)
			if err != nil {
				return nil, nil, err
			}
			listings = append(listings, list(name, offers[0])...)
			for _, flaw := range resolution.Flaws(offers[0].Package) {
				flaws = append(flaws, catalog.Name+": "+name+": "+flaw)
			}
		}
	}
	slices.SortStableFunc(listings, func(a, b Listing) int { return strings.Compare(a.Package, b.Package) })
	return listings, flaws, nil
}

func list(name string, offer resolution.Offer) []Listing {
	versions := map[string][]string{}
	for _, choice := range resolution.Rank([]resolution.Offer{offer}) {
		listed := false
		for _, channel := range offer.Package.Channels {
			if slices.ContainsFunc(channel.Entries, func(e fbc.Entry) bool { return e.Name == choice.Bundle.Name }) {
				versions[channel.Name], listed = append(versions[channel.Name], choice.Bundle.Version), true
			}
		}
		if !listed {
			versions[""] = append(versions[""], choice.Bundle.Version)
		}
	}
	var listings []Listing
	for _, channel := range slices.Sorted(maps.Keys(versions)) {
		listings = append(listings, Listing{Catalog: offer.Catalog, Package: name, Channel: channel, Versions: versions[channel]})
	}
	return listings
}
