# Builds a ZCU104 bitstream around the accelerator in this folder:
#
#     vivado -mode batch -source build.tcl
#
# NOT YET RUN IN VIVADO. It has only run under tclsh, with Vivado's commands recorded.

set clock_mhz @clock_mhz
set input_bits @input_bits
set output_bits @output_bits
set top @top

set here [file dirname [file normalize [info script]]]
set out [file join $here @build_folder]
set project [file join $out project]
if {[file exists $out]} {
    error "$out exists. Move it away to build again."
}
set board [lindex [get_board_parts -quiet -latest_file_version *:zcu104:*] 0]
if {$board eq ""} {
    error "This Vivado has no board files for the ZCU104. Install Zynq UltraScale+ MPSoC support."
}

create_project accelerator $project -part xczu7ev-ffvc1156-2-e
set_property board_part $board [current_project]
add_files -norecurse [lsort [glob -directory $here *.v *.mem]]
update_compile_order -fileset sources_1

create_bd_design system

# The processor: registers through HPM0, DDR through HP0, and one clock for everything.
create_bd_cell -type ip -vlnv xilinx.com:ip:zynq_ultra_ps_e ps
apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config {apply_board_preset "1"} \
    [get_bd_cells ps]
set_property -dict [list \
    CONFIG.PSU__USE__M_AXI_GP0 1 \
    CONFIG.PSU__USE__M_AXI_GP1 0 \
    CONFIG.PSU__USE__M_AXI_GP2 0 \
    CONFIG.PSU__USE__S_AXI_GP2 1 \
    CONFIG.PSU__FPGA_PL0_ENABLE 1 \
    CONFIG.PSU__CRL_APB__PL0_REF_CTRL__SRCSEL IOPLL \
    CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ $clock_mhz \
] [get_bd_cells ps]

# Simple mode, with the longest transfers that it has. Its memory side cannot be narrower than its
# streams.
create_bd_cell -type ip -vlnv xilinx.com:ip:axi_dma axi_dma_0
foreach width {c_m_axi_s2mm_data_width c_s_axis_s2mm_tdata_width} {
    set_property CONFIG.$width.VALUE_SRC USER [get_bd_cells axi_dma_0]
}
set_property -dict [list \
    CONFIG.c_include_sg 0 \
    CONFIG.c_sg_include_stscntrl_strm 0 \
    CONFIG.c_sg_length_width 26 \
    CONFIG.c_m_axi_mm2s_data_width [expr {max(64, $input_bits)}] \
    CONFIG.c_m_axis_mm2s_tdata_width $input_bits \
    CONFIG.c_m_axi_s2mm_data_width [expr {max(64, $output_bits)}] \
    CONFIG.c_s_axis_s2mm_tdata_width $output_bits \
] [get_bd_cells axi_dma_0]

create_bd_cell -type module -reference $top accelerator
create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset resets
foreach {name masters} {to_registers 1 to_memory 2} {
    create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect $name
    set_property -dict [list CONFIG.NUM_SI $masters CONFIG.NUM_MI 1] [get_bd_cells $name]
}

foreach {from to} {
    ps/M_AXI_HPM0_FPD     to_registers/S00_AXI
    to_registers/M00_AXI  axi_dma_0/S_AXI_LITE
    axi_dma_0/M_AXI_MM2S  to_memory/S00_AXI
    axi_dma_0/M_AXI_S2MM  to_memory/S01_AXI
    to_memory/M00_AXI     ps/S_AXI_HP0_FPD
    axi_dma_0/M_AXIS_MM2S accelerator/s_axis
    accelerator/m_axis    axi_dma_0/S_AXIS_S2MM
} {
    connect_bd_intf_net [get_bd_intf_pins $from] [get_bd_intf_pins $to]
}

foreach {from pins} {
    ps/pl_clk0 {
        ps/maxihpm0_fpd_aclk ps/saxihp0_fpd_aclk resets/slowest_sync_clk
        to_registers/aclk to_memory/aclk accelerator/aclk
        axi_dma_0/s_axi_lite_aclk axi_dma_0/m_axi_mm2s_aclk axi_dma_0/m_axi_s2mm_aclk
    }
    ps/pl_resetn0 {resets/ext_reset_in}
    resets/peripheral_aresetn {
        to_registers/aresetn to_memory/aresetn axi_dma_0/axi_resetn accelerator/aresetn
    }
} {
    foreach to $pins {
        connect_bd_net [get_bd_pins $from] [get_bd_pins $to]
    }
}

foreach {space segment offset range} {
    ps/Data             axi_dma_0/S_AXI_LITE/Reg 0xA0000000 0x00010000
    axi_dma_0/Data_MM2S ps/SAXIGP2/HP0_DDR_LOW   0x00000000 0x80000000
    axi_dma_0/Data_S2MM ps/SAXIGP2/HP0_DDR_LOW   0x00000000 0x80000000
} {
    assign_bd_address -offset $offset -range $range \
        -target_address_space [get_bd_addr_spaces $space] [get_bd_addr_segs $segment]
}
validate_bd_design
save_bd_design

# One synthesis run for all, so that the accelerator is built where its .mem files are sources.
set design [get_files system.bd]
set_property synth_checkpoint_mode None $design
generate_target all $design
add_files -norecurse [list [make_wrapper -files $design -top]]
set_property top system_wrapper [current_fileset]
update_compile_order -fileset sources_1

# Vivado only warns of a .mem file that it cannot read, and would build a network without weights.
set_msg_config -id {Synth 8-4445} -new_severity ERROR

foreach {run options} {synth_1 {} impl_1 {-to_step write_bitstream}} {
    launch_runs $run {*}$options
    wait_on_run $run
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        error "$run failed. Its log is in [file join $project accelerator.runs $run]."
    }
}

open_run impl_1
set reports [file join $out reports]
file mkdir $reports
report_timing_summary -file [file join $reports timing_summary_routed.rpt]
report_utilization -file [file join $reports utilization_routed.rpt]
report_power -file [file join $reports power_routed.rpt]

# Vivado writes the hand-off under .gen, and its older versions under .srcs.
set handoff [glob -directory $project accelerator.{gen,srcs}/sources_1/bd/system/hw_handoff/system.hwh]
file copy [lindex $handoff 0] [file join $out $top.hwh]
file copy [file join $project accelerator.runs impl_1 system_wrapper.bit] [file join $out $top.bit]
puts "Wrote [file join $out $top.bit]"
