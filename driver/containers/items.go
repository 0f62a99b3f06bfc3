package containers

import (
	"fatlink/bundler"
	"fatlink/internal/diag"
)

// itemsOf lists all that can be extracted from a file, in file order.
func itemsOf(s *session, name string) ([]item, error) {
	data, err := s.open(name)
	if err != nil {
		return nil, err
	}
	members, err := bundler.Members(data)
	if err != nil {
		return nil, err
	}
	var items []item
	for _, member := range members {
		origin := originOf(name, member.Name)
		err := eachEntry(s, member.Data, func(id bundler.ID, payload bundler.Payload) {
			if origin.id, origin.payload = id, payload; payload.Size() > 0 {
				items = append(items, origin)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if len(items) == 0 {
		return nil, diag.Errorf(data.Name(), "holds no device code or bundle").WithFix("name a file that was compiled for offloading")
	}
	return items, nil
}

func originOf(file, member string) item {
	if file == "-" {
		file = "stdin"
	}
	stem, extension := splitName(file)
	if member != "" {
		var memberStem string
		memberStem, extension = splitName(member)
		stem += "." + memberStem
	}
	if commentOf(extension) == bundler.AnyComment {
		extension = ""
	}
	return item{stem: stem, extension: extension}
}

func eachEntry(s *session, data bundler.Data, add func(bundler.ID, bundler.Payload)) error {
	containers, err := containersOf(s.ctx, data, bundler.AnyComment)
	if err != nil {
		return err
	}
	for _, c := range containers {
		for i, id := range c.IDs {
			payloads, err := c.Payloads(i)
			if err != nil {
				return err
			}
			for _, payload := range payloads {
				add(bundler.ParseID(id), payload)
			}
		}
	}
	binaries, err := bundler.OffloadBinaries(data)
	for _, container := range binaries {
		for _, entry := range container.Entries {
			image := entry.Image()
			add(bundler.ID{Kind: image.Kind, Target: image.Target}, bundler.PayloadOf(image.Data))
		}
	}
	return err
}
