package settings

// These topic configs have Confluent's names. A partition's leader reads them
// from the topic itself, so they are not part of Topic.
const (
	ValidateKeysConfig   = "confluent.key.schema.validation"
	ValidateValuesConfig = "confluent.value.schema.validation"
)

func schemaValidation(name, part string) row[Topic] {
	return row[Topic]{name, "false", boolean(func(*Topic, bool) {}),
		"Refuse a record unless its " + part + " is null or starts with the id of a schema of the subject TOPIC-" + part + "."}
}
