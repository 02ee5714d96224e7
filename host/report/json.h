/* Figures as Jansson values, for whatever writes them out. NULL means that memory ran out. */
#ifndef IPU_HOST_REPORT_JSON_H
#define IPU_HOST_REPORT_JSON_H

#include <jansson.h>

#include "host/report/figures.h"

/* A name from a user's file. If it is not UTF-8, its bytes past ASCII become '?'. */
json_t *ipu_json_name(const char *name);

/* The object of ipu_figures_json. */
json_t *ipu_figures_to_json(const ipu_figures *figures);

#endif
