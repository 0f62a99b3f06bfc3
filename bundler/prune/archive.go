package prune

import (
	"path"

	"fatlink/bundler"
	"fatlink/internal/ar"
	"fatlink/internal/span"
)

// setArchive makes the result an archive of the pruned members.
func (r *Result) setArchive(data bundler.Data, members []bundler.Member, pruned []span.List) error {
	archive, err := ar.Parse(data)
	if err != nil {
		return err
	}
	headers, err := archive.Members()
	if err != nil {
		return err
	}
	index, err := archive.Index()
	indexed := map[int64][]string{}
	for _, entry := range index {
		indexed[entry.Offset] = append(indexed[entry.Offset], entry.Symbol)
	}
	for i, member := range members {
		r.members = append(r.members, bundler.NewMember{
			Name: path.Base(member.Name), Payload: bundler.EditedPayload(pruned[i], member.Data), Indexed: indexed[headers[i].Offset],
		})
		if archive.Thin {
			r.InputSize += member.Data.Size()
		}
	}
	return err
}
