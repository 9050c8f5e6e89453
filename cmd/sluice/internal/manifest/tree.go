package manifest

import (
	"bytes"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/jsoncodec"
)

const (
	maxDepth = 64
	maxKeys  = 20_000
	// maxExpandedBytes bounds a document with its aliases expanded.
	maxExpandedBytes = 16 << 20
	// nodeOverheadBytes is what each node counts toward maxExpandedBytes in addition to its text.
	nodeOverheadBytes = 32
	// maxPathBytes bounds the total length of the paths of all values, which Manifest.lines stores.
	maxPathBytes = 64 << 20

	undefinedAliasMessage = "this alias has no anchor before it: define one with &, or put text that starts with * in quotes"
	tooLargeMessage       = "with its aliases expanded, this is larger than 16MiB: use fewer"
)

type valueKind int

const (
	kindNull valueKind = iota
	kindString
	// kindLiteral is a number or a boolean. A string field accepts it with its original spelling.
	kindLiteral
	kindList
	kindMapping
)

// value is a YAML node with its aliases and merge keys resolved.
type value struct {
	kind valueKind
	line int
	text string
	// members are the entries of a mapping, or the items of a list with empty keys.
	members []member
	// The following fields measure the subtree, with its aliases expanded.
	depth                                     int
	expandedBytes, descendantCount, pathBytes int64
}

type member struct {
	key  string
	line int
	*value
}

// resolver converts the nodes of one document in source order. An alias shares its anchor's value instead of copying it.
type resolver struct {
	// anchors holds only completed values, so an alias inside its own anchor is undefined.
	anchors  map[*yaml.Node]*value
	keyCount int
}

func (r *resolver) resolve(node *yaml.Node) (*value, *ValidationError) {
	v := &value{kind: kindString, line: node.Line, text: unmaskScalar(node)}
	switch tag := node.ShortTag(); {
	case node.Style&yaml.TaggedStyle != 0 || node.Tag == "!":
		return nil, newLineError(node.Line, "a manifest takes no YAML tags: put text that starts with ! in quotes")
	case node.Kind == yaml.AliasNode:
		if anchored := r.anchors[node.Alias]; anchored != nil {
			return anchored, nil
		}
		return nil, newLineError(node.Line, undefinedAliasMessage)
	case node.Kind == yaml.SequenceNode:
		v.kind = kindList
		for _, item := range node.Content {
			resolved, invalid := r.resolve(item)
			if invalid != nil {
				return nil, invalid
			}
			v.members = append(v.members, member{line: item.Line, value: resolved})
		}
	case node.Kind == yaml.MappingNode:
		v.kind = kindMapping
		if invalid := r.resolveMapping(v, node); invalid != nil {
			return nil, invalid
		}
	case tag == "!!null":
		v.kind, v.text = kindNull, ""
	case tag == "!!int" || tag == "!!float" || tag == "!!bool":
		v.kind = kindLiteral
	}
	if node.Anchor != "" {
		r.anchors[node] = v
	}
	return v, v.measure()
}

// measure computes the size of v from its members, and checks it against the limits.
func (v *value) measure() *ValidationError {
	v.expandedBytes = int64(nodeOverheadBytes + len(v.text))
	for _, m := range v.members {
		v.depth = max(v.depth, m.depth+1)
		v.expandedBytes += int64(len(m.key)) + m.expandedBytes
		v.descendantCount += 1 + m.descendantCount
		v.pathBytes += int64(len(m.key))*(1+m.descendantCount) + m.pathBytes
	}
	switch {
	case v.expandedBytes > maxExpandedBytes:
		return newLineError(v.line, tooLargeMessage)
	case v.depth > maxDepth:
		return newLineError(v.line, "values nest more than %d deep: flatten them", maxDepth)
	case v.pathBytes > maxPathBytes:
		return newLineError(v.line, "too many values are under long keys: shorten the keys, or split the manifest")
	}
	return nil
}

// resolveMapping sets v.members from node. Explicit keys override those merged with <<, and an earlier merge overrides a later one.
func (r *resolver) resolveMapping(v *value, node *yaml.Node) *ValidationError {
	var merged []member
	var expandedBytes int64
	seenKeys := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, invalid := r.resolve(keyNode)
		if invalid != nil {
			return invalid
		}
		resolved, invalid := r.resolve(node.Content[i+1])
		if invalid != nil {
			return invalid
		}
		r.keyCount++
		expandedBytes += resolved.expandedBytes
		switch {
		case r.keyCount > maxKeys:
			return newLineError(keyNode.Line, "a manifest may have %d keys: split it", maxKeys)
		case expandedBytes > maxExpandedBytes:
			return newLineError(keyNode.Line, tooLargeMessage)
		case keyNode.ShortTag() == "!!merge":
			sources := []member{{value: resolved}}
			if resolved.kind == kindList {
				sources = resolved.members
			}
			for _, source := range sources {
				if source.kind != kindMapping {
					return newLineError(keyNode.Line, "<< merges a mapping, or a list of them: name one, as in <<: *defaults")
				}
				merged = append(merged, source.members...)
			}
		case (key.kind != kindString && key.kind != kindLiteral) || seenKeys[key.text]:
			return newLineError(keyNode.Line, "a key must be a unique string: put it in quotes, or remove the duplicate")
		default:
			seenKeys[key.text] = true
			v.members = append(v.members, member{key.text, keyNode.Line, resolved})
		}
	}
	for _, m := range merged {
		if !seenKeys[m.key] {
			seenKeys[m.key] = true
			v.members = append(v.members, m)
		}
	}
	return nil
}

// writeJSON encodes v, preserving the order of keys and every digit of a number.
func (v *value) writeJSON(out *bytes.Buffer) *ValidationError {
	switch v.kind {
	case kindNull:
		out.WriteString("null")
	case kindString:
		encodeUnescaped(out, v.text)
	case kindLiteral:
		if boolean, ok := v.parseBool(); ok {
			out.WriteString(strconv.FormatBool(boolean))
		} else if out.WriteString(v.text); !jsoncodec.IsValid([]byte(v.text)) {
			return newLineError(v.line, "%q is not a JSON number: write it in plain decimals, or in quotes if it is text", v.text)
		}
	default:
		brackets := map[valueKind]string{kindList: "[]", kindMapping: "{}"}[v.kind]
		out.WriteByte(brackets[0])
		for i, m := range v.members {
			if i > 0 {
				out.WriteByte(',')
			}
			if v.kind == kindMapping {
				encodeUnescaped(out, m.key)
				out.WriteByte(':')
			}
			if invalid := m.writeJSON(out); invalid != nil {
				return invalid
			}
		}
		out.WriteByte(brackets[1])
	}
	return nil
}

// parseBool accepts true and false, but not the one-character forms of strconv.ParseBool, such as 1 and t.
func (v *value) parseBool() (boolean, ok bool) {
	boolean, err := strconv.ParseBool(v.text)
	return boolean, err == nil && len(v.text) > 1
}
