package main

import (
	"bytes"
	"encoding/binary"
	"log"
)

// The values of a message's field, which must be a string or a message. Kubernetes' lists and
// metadata have only those, and varints.
func fields(message []byte, number uint64) (found [][]byte) {
	varint := func() uint64 {
		value, size := binary.Uvarint(message)
		if size <= 0 {
			log.Fatal("the protobuf is cut short")
		}
		message = message[size:]
		return value
	}
	for len(message) > 0 {
		tag, value := varint(), varint()
		if tag&7 != 2 {
			continue
		}
		if tag>>3 == number {
			found = append(found, message[:value])
		}
		message = message[value:]
	}
	return found
}

// Follows the numbers from field to field.
func at(message []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		found := fields(message, number)
		if len(found) == 0 {
			log.Fatalf("the protobuf has no field %v", numbers)
		}
		message = found[0]
	}
	return message
}

func insideEnvelope(encoded []byte) []byte {
	return at(bytes.TrimPrefix(encoded, []byte("k8s\x00")), 2)
}

func readList(body []byte) (version string, objects int) {
	list := insideEnvelope(body)
	return string(at(list, 1, 2)), len(fields(list, 2))
}

func readEvent(frame []byte) (kind, version string) {
	if kind = string(at(frame, 1)); kind == "ERROR" {
		return kind, ""
	}
	return kind, string(at(insideEnvelope(at(frame, 2, 1)), 1, 6))
}
