/* The Gregorian calendar, as reading and writing times both need it. */
#pragma once

#include "library/calendar.h"

#define SECONDS_IN_DAY 86400

typedef struct Date {
    int year, month, day; /* the last two from 1 */
} Date;

extern const char *const month_names[12];
extern const char *const weekday_names[7]; /* from Sunday */

/* Days since 1970, for years from -399 on. A day past the month's end runs on into later months. */
int64_t date_to_days(Date date);
Date date_from_days(int64_t days);
int days_in_month(int year, int month);
/* The format that a directive such as %F abbreviates, or NULL. */
const char *directive_expansion(char directive);
