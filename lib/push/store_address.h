/* Where profiles are pushed to, and with which credentials. No error quotes the URL or a secret. */
#pragma once

#include "base/buffer.h"

#define PUSH_URL_VARIABLE "PROF_PUSH_URL"
#define PUSH_AUTH_VARIABLE "PROF_PUSH_AUTH"
#define PUSH_AUTH_FILE_VARIABLE "PROF_PUSH_AUTH_FILE"
#define PUSH_TENANT_VARIABLE "PROF_PUSH_TENANT"

struct store_address {
	struct buffer url;    /* of /ingest */
	struct buffer fields; /* for the head of each request */
	bool has_credentials;
};

/* `address` starts zeroed. It reads the environment, and the file that it may name. */
int store_address_init(struct store_address *address, const char *url, struct error *err);
void store_address_deinit(struct store_address *address);
/* A variable's value; NULL if it is empty, as it is in a manifest that was not filled in. */
const char *push_variable(const char *name);
/* Blanks the secret in our environment, which a COMMAND inherits and /proc shows. */
void push_forget_secret(void);
