package inspect

import (
	"debug/elf"
	"fmt"

	"fatlink/bundler"
	"fatlink/hostlink/attributes"
	"fatlink/internal/elfobj"
)

// attributesReport is what one AArch64 file says about itself.
type attributesReport struct {
	Member      string             `json:"member"`
	Features    []string           `json:"features"`
	Subsections []subsectionReport `json:"subsections"`
}

type subsectionReport struct {
	Name     string      `json:"name"`
	Optional bool        `json:"optional"`
	Tags     []tagReport `json:"tags"`

	header string
}

type tagReport struct {
	Tag   uint64 `json:"tag"`
	Name  string `json:"name"`
	Value any    `json:"value"` // a number or a string, by the subsection's encoding

	shown string
}

func readAttributes(members []bundler.Member) ([]attributesReport, error) {
	reports := []attributesReport{}
	for _, member := range members {
		if head, err := member.Data.Head(elfobj.HeaderSize); err != nil {
			return nil, err
		} else if !elfobj.HasMagic(head) {
			continue
		}
		file, err := elfobj.Parse(member.Data)
		if err != nil {
			return nil, err
		}
		if file.Machine != elf.EM_AARCH64 {
			continue
		}
		r := attributesReport{Member: member.Name}
		if r.Features, err = readFeatures(file); err != nil {
			return nil, err
		}
		if r.Subsections, err = readSubsections(file); err != nil {
			return nil, err
		}
		reports = append(reports, r)
	}
	return reports, nil
}

// readFeatures names the bits of the GNU property note, which is what loaders read.
func readFeatures(file *elfobj.File) ([]string, error) {
	properties, err := file.Properties()
	names := []string{}
	for _, property := range properties {
		if property.Type != elfobj.PropertyAArch64Features || len(property.Data) != 4 {
			continue
		}
		for rest := file.Order.Uint32(property.Data); rest != 0; rest &= rest - 1 {
			names = append(names, attributes.Features(rest&-rest).String())
		}
	}
	return names, err
}

func readSubsections(file *elfobj.File) ([]subsectionReport, error) {
	reports := []subsectionReport{}
	section := file.SectionOfType(attributes.SectionType)
	raw, err := file.Bytes(section)
	if err != nil || len(raw) == 0 {
		return reports, err
	}
	subsections, err := attributes.Parse(raw, file.Order)
	if err != nil {
		return nil, file.Data.Damaged(int64(section.Offset), "in %s: %v", section.Name, err)
	}
	for _, sub := range subsections {
		r := subsectionReport{Name: sub.Name, Optional: sub.Optional, Tags: []tagReport{}, header: fmt.Sprint(sub.Header)}
		for _, a := range sub.Attributes {
			tag := tagReport{Tag: a.Tag, Name: sub.TagName(a.Tag), Value: a.Number, shown: sub.Value(a)}
			if sub.Encoding == attributes.String {
				tag.Value = a.Text
			}
			r.Tags = append(r.Tags, tag)
		}
		reports = append(reports, r)
	}
	return reports, nil
}
