/* musl's fnmatch calls these, and their tables for all of Unicode take 13 KiB. prof never leaves
 * the C locale, in which no byte above ASCII has a class or a case, so the linker gets these
 * instead. */
#include <ctype.h>
#include <wctype.h>

#ifndef __GLIBC__
int iswalpha(wint_t code)
{
	return isascii(code) && isalpha((int)code);
}

int iswpunct(wint_t code)
{
	return isascii(code) && ispunct((int)code);
}

wint_t towlower(wint_t code)
{
	return isascii(code) ? (wint_t)tolower((int)code) : code;
}

wint_t towupper(wint_t code)
{
	return isascii(code) ? (wint_t)toupper((int)code) : code;
}
#endif
