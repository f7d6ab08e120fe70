/* The files of cl_templates/kernels/, which the library holds compressed. */
#ifndef CL_TEMPLATES_EMIT_TEMPLATE_TEXT_H
#define CL_TEMPLATES_EMIT_TEMPLATE_TEXT_H

/* The text of NAME.cl, which lives as long as the process. Safe for any number of threads. */
const char *template_text(const char *name);

#endif
