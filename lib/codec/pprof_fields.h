/* The numbers in pprof's profile.proto, and those of protocol buffers that it needs. */
#pragma once

/* A field starts with a varint: its number, and below that its wire type. */
#define WIRE_TYPE_BITS 3

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED_64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED_32 = 5,
};

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING_TABLE,
	DROP_FRAMES,
	KEEP_FRAMES,
	TIME_NANOS,
	DURATION_NANOS,
	PERIOD_TYPE,
	PERIOD,
	COMMENT,
	DEFAULT_SAMPLE_TYPE,
	DOC_URL,
	PROFILE_FIELD_END,
};

/* Mappings, locations and functions all have this one. */
#define MESSAGE_ID 1

enum {
	VALUE_TYPE = 1,
	VALUE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER
};
enum {
	MAPPING_START = 2,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_PATH,
	MAPPING_BUILD_ID
};
enum {
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};
