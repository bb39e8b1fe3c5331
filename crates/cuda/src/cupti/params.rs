//! The structs of CUPTI's interfaces for counters and sampling. Each function takes one, which
//! begins with its own size. A test holds every member against NVIDIA's headers.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

/// The argument of one function.
pub trait Params {
    const FUNCTION: &'static CStr;
}

/// Declares structs, with the header's name for each and for its members. `new` gives one that is
/// zero but for its size, which ends with the last member.
macro_rules! structs {
    ($($name:ident = $c_name:ident $(for $function:literal)? {
        $($field:ident = $c_field:ident: $type:ty),*
    })*) => {
        $(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            pub size: usize,
            $(pub $field: $type,)*
        }

        impl $name {
            pub fn new() -> Self {
                let ends = [$(offset_of!(Self, $field) + size_of::<$type>()),*];
                Self {
                    size: ends[ends.len() - 1],
                    // SAFETY: every member is a number or a raw pointer.
                    ..unsafe { std::mem::zeroed() }
                }
            }
        }

        $(impl Params for $name {
            const FUNCTION: &'static CStr = $function;
        })?
        )*

        /// Each member's struct, name, offset and size.
        #[cfg(test)]
        #[allow(dead_code, reason = "the test that has the headers includes this file")]
        pub const MEMBERS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($c_name), stringify!($c_field), offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

type Name = *const c_char;

structs! {
    Initialize = CUpti_Profiler_Initialize_Params for c"cuptiProfilerInitialize" {
        private = pPriv: usize
    }
    ChipName = CUpti_Device_GetChipName_Params for c"cuptiDeviceGetChipName" {
        private = pPriv: usize, device = deviceIndex: usize, name = pChipName: Name
    }

    HostOpen = CUpti_Profiler_Host_Initialize_Params for c"cuptiProfilerHostInitialize" {
        private = pPriv: usize, kind = profilerType: u32, chip = pChipName: Name,
        availability = pCounterAvailabilityImage: *const u8, host = pHostObject: usize
    }
    HostClose = CUpti_Profiler_Host_Deinitialize_Params for c"cuptiProfilerHostDeinitialize" {
        private = pPriv: usize, host = pHostObject: usize
    }
    HostMetrics = CUpti_Profiler_Host_GetBaseMetrics_Params for c"cuptiProfilerHostGetBaseMetrics" {
        private = pPriv: usize, host = pHostObject: usize, kind = metricType: u32,
        names = ppMetricNames: *const Name, count = numMetrics: usize
    }
    HostSuffixes = CUpti_Profiler_Host_GetSubMetrics_Params for c"cuptiProfilerHostGetSubMetrics" {
        private = pPriv: usize, host = pHostObject: usize, kind = metricType: u32,
        name = pMetricName: Name, count = numOfSubmetrics: usize,
        suffixes = ppSubMetrics: *const Name
    }
    HostProperties = CUpti_Profiler_Host_GetMetricProperties_Params
    for c"cuptiProfilerHostGetMetricProperties" {
        private = pPriv: usize, host = pHostObject: usize, name = pMetricName: Name,
        description = pDescription: Name, block = pHwUnit: Name, unit = pDimUnit: Name,
        kind = metricType: u32
    }
    HostAdd = CUpti_Profiler_Host_ConfigAddMetrics_Params for c"cuptiProfilerHostConfigAddMetrics" {
        private = pPriv: usize, host = pHostObject: usize, names = ppMetricNames: *const Name,
        count = numMetrics: usize
    }
    HostConfigSize = CUpti_Profiler_Host_GetConfigImageSize_Params
    for c"cuptiProfilerHostGetConfigImageSize" {
        private = pPriv: usize, host = pHostObject: usize, bytes = configImageSize: usize
    }
    HostConfig = CUpti_Profiler_Host_GetConfigImage_Params for c"cuptiProfilerHostGetConfigImage" {
        private = pPriv: usize, host = pHostObject: usize, bytes = configImageSize: usize,
        config = pConfigImage: *mut u8
    }
    HostPasses = CUpti_Profiler_Host_GetNumOfPasses_Params for c"cuptiProfilerHostGetNumOfPasses" {
        private = pPriv: usize, bytes = configImageSize: usize, config = pConfigImage: *const u8,
        passes = numOfPasses: usize
    }
    HostEvaluate = CUpti_Profiler_Host_EvaluateToGpuValues_Params
    for c"cuptiProfilerHostEvaluateToGpuValues" {
        private = pPriv: usize, host = pHostObject: usize, image = pCounterDataImage: *const u8,
        image_bytes = counterDataImageSize: usize, index = rangeIndex: usize,
        names = ppMetricNames: *const Name, count = numMetrics: usize,
        values = pMetricValues: *mut f64
    }

    RangeEnable = CUpti_RangeProfiler_Enable_Params for c"cuptiRangeProfilerEnable" {
        private = pPriv: usize, context = ctx: usize, profiler = pRangeProfilerObject: usize
    }
    RangeDisable = CUpti_RangeProfiler_Disable_Params for c"cuptiRangeProfilerDisable" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize
    }
    RangeImageSize = CUpti_RangeProfiler_GetCounterDataSize_Params
    for c"cuptiRangeProfilerGetCounterDataSize" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize,
        names = pMetricNames: *const Name, count = numMetrics: usize,
        ranges = maxNumOfRanges: usize, nodes = maxNumRangeTreeNodes: u32,
        bytes = counterDataSize: usize
    }
    RangeImageClear = CUpti_RangeProfiler_CounterDataImage_Initialize_Params
    for c"cuptiRangeProfilerCounterDataImageInitialize" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize,
        bytes = counterDataSize: usize, image = pCounterData: *mut u8
    }
    RangeConfigure = CUpti_RangeProfiler_SetConfig_Params for c"cuptiRangeProfilerSetConfig" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize,
        config_bytes = configSize: usize, config = pConfig: *const u8,
        image_bytes = counterDataImageSize: usize, image = pCounterDataImage: *mut u8,
        range = range: u32, replay = replayMode: u32, ranges = maxRangesPerPass: usize,
        levels = numNestingLevels: u16, first_level = minNestingLevel: u16, pass = passIndex: usize,
        level = targetNestingLevel: u16
    }
    RangeStart = CUpti_RangeProfiler_Start_Params for c"cuptiRangeProfilerStart" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize
    }
    RangeStop = CUpti_RangeProfiler_Stop_Params for c"cuptiRangeProfilerStop" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize, pass = passIndex: usize,
        level = targetNestingLevel: usize, is_complete = isAllPassSubmitted: u8
    }
    RangeDecode = CUpti_RangeProfiler_DecodeData_Params for c"cuptiRangeProfilerDecodeData" {
        private = pPriv: usize, profiler = pRangeProfilerObject: usize,
        dropped = numOfRangeDropped: usize
    }
    RangeCount = CUpti_RangeProfiler_GetCounterDataInfo_Params
    for c"cuptiRangeProfilerGetCounterDataInfo" {
        private = pPriv: usize, image = pCounterDataImage: *const u8,
        image_bytes = counterDataImageSize: usize, ranges = numTotalRanges: usize
    }

    PmEnable = CUpti_PmSampling_Enable_Params for c"cuptiPmSamplingEnable" {
        private = pPriv: usize, device = deviceIndex: usize, sampler = pPmSamplingObject: usize
    }
    PmDisable = CUpti_PmSampling_Disable_Params for c"cuptiPmSamplingDisable" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize
    }
    PmConfigure = CUpti_PmSampling_SetConfig_Params for c"cuptiPmSamplingSetConfig" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize,
        config_bytes = configSize: usize, config = pConfig: *const u8,
        buffer_bytes = hardwareBufferSize: usize, interval = samplingInterval: u64,
        trigger = triggerMode: u32,
        when_full = hwBufferAppendMode: u32
    }
    PmImageSize = CUpti_PmSampling_GetCounterDataSize_Params
    for c"cuptiPmSamplingGetCounterDataSize" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize,
        names = pMetricNames: *const Name, count = numMetrics: usize, samples = maxSamples: u32,
        bytes = counterDataSize: usize
    }
    PmImageClear = CUpti_PmSampling_CounterDataImage_Initialize_Params
    for c"cuptiPmSamplingCounterDataImageInitialize" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize, bytes = counterDataSize: usize,
        image = pCounterData: *mut u8
    }
    PmStart = CUpti_PmSampling_Start_Params for c"cuptiPmSamplingStart" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize
    }
    PmStop = CUpti_PmSampling_Stop_Params for c"cuptiPmSamplingStop" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize
    }
    PmDecode = CUpti_PmSampling_DecodeData_Params for c"cuptiPmSamplingDecodeData" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize,
        image = pCounterDataImage: *mut u8, image_bytes = counterDataImageSize: usize,
        reason = decodeStopReason: u32, overflow = overflow: u8
    }
    PmCount = CUpti_PmSampling_GetCounterDataInfo_Params for c"cuptiPmSamplingGetCounterDataInfo" {
        private = pPriv: usize, image = pCounterDataImage: *const u8,
        image_bytes = counterDataImageSize: usize, total = numTotalSamples: usize,
        begun = numPopulatedSamples: usize, complete = numCompletedSamples: usize
    }
    PmTimes = CUpti_PmSampling_CounterData_GetSampleInfo_Params
    for c"cuptiPmSamplingCounterDataGetSampleInfo" {
        private = pPriv: usize, sampler = pPmSamplingObject: usize,
        image = pCounterDataImage: *const u8, image_bytes = counterDataImageSize: usize,
        index = sampleIndex: usize, start = startTimestamp: u64, end = endTimestamp: u64
    }

    PcEnable = CUpti_PCSamplingEnableParams for c"cuptiPCSamplingEnable" {
        private = pPriv: usize, context = ctx: usize
    }
    PcDisable = CUpti_PCSamplingDisableParams for c"cuptiPCSamplingDisable" {
        private = pPriv: usize, context = ctx: usize
    }
    PcStallCount = CUpti_PCSamplingGetNumStallReasonsParams
    for c"cuptiPCSamplingGetNumStallReasons" {
        private = pPriv: usize, context = ctx: usize, count = numStallReasons: *mut usize
    }
    PcStallNames = CUpti_PCSamplingGetStallReasonsParams for c"cuptiPCSamplingGetStallReasons" {
        private = pPriv: usize, context = ctx: usize, count = numStallReasons: usize,
        ids = stallReasonIndex: *mut u32, names = stallReasons: *mut *mut u8
    }
    PcConfigure = CUpti_PCSamplingConfigurationInfoParams
    for c"cuptiPCSamplingSetConfigurationAttribute" {
        private = pPriv: usize, context = ctx: usize, count = numAttributes: usize,
        settings = pPCSamplingConfigurationInfo: *mut PcSetting
    }
    PcRead = CUpti_PCSamplingGetDataParams for c"cuptiPCSamplingGetData" {
        private = pPriv: usize, context = ctx: usize, data = pcSamplingData: *mut PcData
    }
    PcData = CUpti_PCSamplingData {
        capacity = collectNumPcs: usize, samples = totalSamples: u64, dropped = droppedSamples: u64,
        count = totalNumPcs: usize, remaining = remainingNumPcs: usize, range = rangeId: u64,
        places = pPcData: *mut PcPlace, foreign = nonUsrKernelsTotalSamples: u64,
        overflow = hardwareBufferFull: u8
    }
    PcPlace = CUpti_PCSamplingPCData {
        module = cubinCrc: u64, offset = pcOffset: u64, function = functionIndex: u32,
        pad = pad: u32, name = functionName: Name, count = stallReasonCount: usize,
        stalls = stallReason: *mut PcStall, correlation = correlationId: u32
    }
    ModuleSum = CUpti_GetCubinCrcParams for c"cuptiGetCubinCrc" {
        bytes = cubinSize: usize, code = cubin: *const u8, sum = cubinCrc: u64
    }
    SourceLine = CUpti_GetSassToSourceCorrelationParams for c"cuptiGetSassToSourceCorrelation" {
        code = cubin: *const u8, function = functionName: Name, bytes = cubinSize: usize,
        line = lineNumber: u32, offset = pcOffset: u64, file = fileName: *mut c_char,
        directory = dirName: *mut c_char
    }
}

#[repr(C)]
pub struct PcSetting {
    pub attribute: u32,
    pub status: i32,
    pub value: [usize; 3],
}

#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub struct PcStall {
    pub id: u32,
    pub samples: u32,
}
