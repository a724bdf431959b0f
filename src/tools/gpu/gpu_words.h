/* Sentences and fields about GPUs, for gpu_report, overview and explain_frame. For the call's
 * thread. */
#ifndef TOOLS_GPU_GPU_WORDS_H
#define TOOLS_GPU_GPU_WORDS_H

#include "analysis/gpu/bound.h"
#include "analysis/gpu/frame.h"
#include "tools/phrases.h"
#include "tools/rows.h"

/* `GPU 0`, or the name of one of Tracy's own contexts. */
Phrase phrase_device(const Trace *trace, const GpuDevice *device);
/* A cell with the short form of a GPU zone's name. */
void rows_kernel_name(Rows *rows, const char *name);

/* Each appends whole sentences, after a space unless `out` is empty. */
void describe_gpu_verdict(Buffer *out, const GpuReport *report, const GpuVerdict *verdict);
void describe_top_kernels(Buffer *out, const GpuReport *report, size_t most);
/* The GPU's part in a frame, if it has one, and with `tells_cause` why the frame was slow. */
void describe_frame(Buffer *out, const FrameCause *cause, const FrameGpu *gpu, bool tells_cause);

/* Writes the object `gpu`, if the frame's process has GPU zones. */
void json_frame_gpu(Call *call, const FrameGpu *gpu, size_t typical_frames);

#endif
