<abi-corpus version='2.1' soname='libbufpool.so.1'>
  <elf-function-symbols>
    <elf-symbol name='bp_abandon' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_advise' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_append' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_attach' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_backup' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_buffers' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_check' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_checkpoint' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_clear_error' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_close' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_create' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_detach' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_discard' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_edit' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_errmsg' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_events' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_evict' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_extend' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_files' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_get' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_histograms' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_holds' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_interruptible' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_keep' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_list' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_load' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_open' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_page_size' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_pread' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_prefetch' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_prefetch_pages' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_prewarm' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_put' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_put_all' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_pwrite' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_recover' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_refresh' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_relock' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_remove' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_rename' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_resize' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_resize_tier' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_save' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_scan_close' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_scan_next' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_scan_open' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_set' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_set_policy' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_set_timeout' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_settings' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_size' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_stale' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_stat' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_stats' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_stats_reset' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_sync' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_threads' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_trace_close' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_trace_dropped' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_trace_open' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_trace_read' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_truncate' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_undo' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_undo_all' version='BUFPOOL_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_unlink' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_verify' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_version' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_vouch' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_write_after' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_writer_close' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_writer_open' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_writer_step' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='bp_writer_wake' version='BUFPOOL_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='../../lib/admin/attach.c' language='LANG_C11'>
    <pointer-type-def type-id='5383cf2c' size-in-bits='64' id='7e7ee672'/>
    <qualified-type-def type-id='c9ffbf51' const='yes' id='f9649de1'/>
    <pointer-type-def type-id='f9649de1' size-in-bits='64' id='64646691'/>
    <function-decl name='bp_attach' mangled-name='bp_attach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_attach@@BUFPOOL_1.0'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7e7ee672'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_detach' mangled-name='bp_detach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_detach@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_page_size' mangled-name='bp_page_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_page_size@@BUFPOOL_1.0'>
      <parameter type-id='64646691'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='bp_set_timeout' mangled-name='bp_set_timeout' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_set_timeout@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_interruptible' mangled-name='bp_interruptible' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_interruptible@@BUFPOOL_1.1'>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/backup_start.c' language='LANG_C11'>
    <class-decl name='bp_backup_progress' size-in-bits='256' is-struct='yes' visibility='default' id='00db0074'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='done_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='total_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='left_out' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='00db0074' const='yes' id='9545fc45'/>
    <pointer-type-def type-id='9545fc45' size-in-bits='64' id='6c2c62bd'/>
    <pointer-type-def type-id='4b104f27' size-in-bits='64' id='a8216123'/>
    <function-decl name='bp_backup' mangled-name='bp_backup' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_backup@@BUFPOOL_1.1'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='a8216123'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='4b104f27'>
      <parameter type-id='6c2c62bd'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/check.c' language='LANG_C11'>
    <pointer-type-def type-id='b3738d83' size-in-bits='64' id='f30b7aa7'/>
    <function-decl name='bp_check' mangled-name='bp_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_check@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='f30b7aa7'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='b3738d83'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/create.c' language='LANG_C11'>
    <class-decl name='bp_config' size-in-bits='448' is-struct='yes' visibility='default' id='3cd171b6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='max_size_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='policy' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='page_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='max_threads' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='max_files' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='mode' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='compress_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <qualified-type-def type-id='3cd171b6' const='yes' id='ca04e851'/>
    <pointer-type-def type-id='ca04e851' size-in-bits='64' id='80b9f9a1'/>
    <function-decl name='bp_create' mangled-name='bp_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_create@@BUFPOOL_1.0'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80b9f9a1'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/evict_file.c' language='LANG_C11'>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <function-decl name='bp_evict' mangled-name='bp_evict' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_evict@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='9da381c4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/histograms.c' language='LANG_C11'>
    <class-decl name='bp_histogram_info' size-in-bits='384' is-struct='yes' visibility='default' id='749b7dfb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bounds_microseconds' type-id='713a56f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='counts' type-id='713a56f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='sum_microseconds' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='buckets' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='749b7dfb' const='yes' id='60956a18'/>
    <pointer-type-def type-id='60956a18' size-in-bits='64' id='3d362cb6'/>
    <pointer-type-def type-id='03ec38f6' size-in-bits='64' id='1147f330'/>
    <function-decl name='bp_histograms' mangled-name='bp_histograms' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_histograms@@BUFPOOL_1.1'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='1147f330'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='03ec38f6'>
      <parameter type-id='3d362cb6'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/list_buffers.c' language='LANG_C11'>
    <class-decl name='bp_buffer_info' size-in-bits='448' is-struct='yes' visibility='default' id='3eda6ad3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='file_id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dirty_microseconds' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='recent_hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='buffer' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='holders' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='mode' type-id='f0981eeb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='holder_pid' type-id='587f89d2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='bp_hold_info' size-in-bits='192' is-struct='yes' visibility='default' id='8e9c7d9e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='slot' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='mode' type-id='f0981eeb' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__pid_t' type-id='95e97e5e' id='3629bad8'/>
    <typedef-decl name='pid_t' type-id='3629bad8' id='587f89d2'/>
    <qualified-type-def type-id='3eda6ad3' const='yes' id='7efa24ba'/>
    <pointer-type-def type-id='7efa24ba' size-in-bits='64' id='73c78eb0'/>
    <qualified-type-def type-id='8e9c7d9e' const='yes' id='455aacc3'/>
    <pointer-type-def type-id='455aacc3' size-in-bits='64' id='16be32cb'/>
    <pointer-type-def type-id='a44406aa' size-in-bits='64' id='03321fc4'/>
    <pointer-type-def type-id='faf3cba9' size-in-bits='64' id='929de9b5'/>
    <function-decl name='bp_holds' mangled-name='bp_holds' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_holds@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='929de9b5'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_buffers' mangled-name='bp_buffers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_buffers@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='03321fc4'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='a44406aa'>
      <parameter type-id='73c78eb0'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='faf3cba9'>
      <parameter type-id='16be32cb'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/list_events.c' language='LANG_C11'>
    <class-decl name='bp_event_info' size-in-bits='832' is-struct='yes' visibility='default' id='ded434fd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='command' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='holder_command' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='page' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='number' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='missed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='time_microseconds' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='microseconds' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='undone' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='pid' type-id='587f89d2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='holder_pid' type-id='587f89d2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='736'>
        <var-decl name='error' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='serious' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='ded434fd' const='yes' id='6e56afe2'/>
    <pointer-type-def type-id='6e56afe2' size-in-bits='64' id='7a76b7d8'/>
    <pointer-type-def type-id='9e85f12c' size-in-bits='64' id='f8cacaf6'/>
    <function-decl name='bp_events' mangled-name='bp_events' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_events@@BUFPOOL_1.1'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='f8cacaf6'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='9e85f12c'>
      <parameter type-id='7a76b7d8'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/list_files.c' language='LANG_C11'>
    <class-decl name='bp_file_info' size-in-bits='640' is-struct='yes' visibility='default' id='254e8297'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cached' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dirty' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='misses' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='f0981eeb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='open' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='unlinked' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='write_error' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='sync_error' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='doubtful' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='254e8297' const='yes' id='8ce96546'/>
    <pointer-type-def type-id='8ce96546' size-in-bits='64' id='3f6aa904'/>
    <pointer-type-def type-id='e7f8d002' size-in-bits='64' id='4c8e3dd4'/>
    <function-decl name='bp_files' mangled-name='bp_files' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_files@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='4c8e3dd4'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='e7f8d002'>
      <parameter type-id='3f6aa904'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/list_pools.c' language='LANG_C11'>
    <pointer-type-def type-id='b4249a78' size-in-bits='64' id='bbe66bb2'/>
    <function-decl name='bp_list' mangled-name='bp_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_list@@BUFPOOL_1.0'>
      <parameter type-id='bbe66bb2'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='b4249a78'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/list_threads.c' language='LANG_C11'>
    <class-decl name='bp_thread_info' size-in-bits='768' is-struct='yes' visibility='default' id='1c3cb085'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='command' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='wait_for' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='wait_path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='wait_page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='wait_microseconds' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='misses' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='reads' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='writes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='slot' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='held' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='pid' type-id='587f89d2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='tid' type-id='587f89d2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='blocker_slot' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='736'>
        <var-decl name='blocker_pid' type-id='587f89d2' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='1c3cb085' const='yes' id='d9b0f130'/>
    <pointer-type-def type-id='d9b0f130' size-in-bits='64' id='cb8b8bee'/>
    <pointer-type-def type-id='c386bc14' size-in-bits='64' id='a366c086'/>
    <function-decl name='bp_threads' mangled-name='bp_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_threads@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='a366c086'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='c386bc14'>
      <parameter type-id='cb8b8bee'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/recover_folder.c' language='LANG_C11'>
    <function-decl name='bp_recover' mangled-name='bp_recover' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_recover@@BUFPOOL_1.1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/remove.c' language='LANG_C11'>
    <function-decl name='bp_remove' mangled-name='bp_remove' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_remove@@BUFPOOL_1.0'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/resize.c' language='LANG_C11'>
    <class-decl name='bp_resize_progress' size-in-bits='320' is-struct='yes' visibility='default' id='12c85aae'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='done' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='total' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='held_path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='held_page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='holder_pid' type-id='587f89d2' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='12c85aae' const='yes' id='fd0aa897'/>
    <pointer-type-def type-id='fd0aa897' size-in-bits='64' id='14c7a187'/>
    <pointer-type-def type-id='c9ad9da5' size-in-bits='64' id='80118ff1'/>
    <function-decl name='bp_resize' mangled-name='bp_resize' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_resize@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='f0981eeb'/>
      <parameter type-id='80118ff1'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='c9ad9da5'>
      <parameter type-id='14c7a187'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/save.c' language='LANG_C11'>
    <function-decl name='bp_save' mangled-name='bp_save' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_save@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='9da381c4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/settings.c' language='LANG_C11'>
    <enum-decl name='bp_unit' id='767ec605'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='BP_UNIT_COUNT' value='0'/>
      <enumerator name='BP_UNIT_BYTES' value='1'/>
      <enumerator name='BP_UNIT_MICROSECONDS' value='2'/>
      <enumerator name='BP_UNIT_TIME' value='3'/>
      <enumerator name='BP_UNIT_BOOLEAN' value='4'/>
      <enumerator name='BP_UNIT_TEXT' value='5'/>
    </enum-decl>
    <class-decl name='bp_setting_info' size-in-bits='448' is-struct='yes' visibility='default' id='62530849'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='value' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='default_value' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='min' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='max' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='unit' type-id='767ec605' visibility='default'/>
      </data-member>
    </class-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <qualified-type-def type-id='62530849' const='yes' id='b3303b2a'/>
    <pointer-type-def type-id='b3303b2a' size-in-bits='64' id='14ece100'/>
    <pointer-type-def type-id='0396b16c' size-in-bits='64' id='6e0e9b76'/>
    <function-decl name='bp_settings' mangled-name='bp_settings' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_settings@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='6e0e9b76'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_set' mangled-name='bp_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_set@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_set_policy' mangled-name='bp_set_policy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_set_policy@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='0396b16c'>
      <parameter type-id='14ece100'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/stats.c' language='LANG_C11'>
    <class-decl name='bp_stat_info' size-in-bits='320' is-struct='yes' visibility='default' id='25ee59fb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='value' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='unit' type-id='767ec605' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='counter' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='25ee59fb' const='yes' id='2d4709ba'/>
    <pointer-type-def type-id='2d4709ba' size-in-bits='64' id='d6d40db0'/>
    <pointer-type-def type-id='c4695ff6' size-in-bits='64' id='bbf47868'/>
    <function-decl name='bp_stats' mangled-name='bp_stats' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_stats@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='bbf47868'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_stats_reset' mangled-name='bp_stats_reset' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_stats_reset@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_stat' mangled-name='bp_stat' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_stat@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='c4695ff6'>
      <parameter type-id='d6d40db0'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/tier_resize.c' language='LANG_C11'>
    <function-decl name='bp_resize_tier' mangled-name='bp_resize_tier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_resize_tier@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/trace.c' language='LANG_C11'>
    <class-decl name='bp_access' size-in-bits='256' is-struct='yes' visibility='default' id='0818148a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='file_id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='write' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='bp_trace' type-id='55008e91' id='dd0b8d68'/>
    <pointer-type-def type-id='dd0b8d68' size-in-bits='64' id='4fbeace9'/>
    <pointer-type-def type-id='4fbeace9' size-in-bits='64' id='4c29f6f9'/>
    <qualified-type-def type-id='0818148a' const='yes' id='d0f37f89'/>
    <pointer-type-def type-id='d0f37f89' size-in-bits='64' id='9251ed99'/>
    <qualified-type-def type-id='dd0b8d68' const='yes' id='83eca238'/>
    <pointer-type-def type-id='83eca238' size-in-bits='64' id='bf832256'/>
    <pointer-type-def type-id='c2fee4b5' size-in-bits='64' id='0ff8ee51'/>
    <class-decl name='bp_trace' is-struct='yes' visibility='default' is-declaration-only='yes' id='55008e91'/>
    <function-decl name='bp_trace_open' mangled-name='bp_trace_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_trace_open@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='4c29f6f9'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_trace_read' mangled-name='bp_trace_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_trace_read@@BUFPOOL_1.0'>
      <parameter type-id='4fbeace9'/>
      <parameter type-id='0ff8ee51'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_trace_dropped' mangled-name='bp_trace_dropped' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_trace_dropped@@BUFPOOL_1.0'>
      <parameter type-id='bf832256'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='bp_trace_close' mangled-name='bp_trace_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_trace_close@@BUFPOOL_1.0'>
      <parameter type-id='4fbeace9'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-type size-in-bits='64' id='c2fee4b5'>
      <parameter type-id='9251ed99'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/verify.c' language='LANG_C11'>
    <pointer-type-def type-id='e54274f6' size-in-bits='64' id='2b2b0cb0'/>
    <function-decl name='bp_verify' mangled-name='bp_verify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_verify@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='2b2b0cb0'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-type size-in-bits='64' id='e54274f6'>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/admin/warm.c' language='LANG_C11'>
    <pointer-type-def type-id='58ae8a1a' size-in-bits='64' id='dc3e07bc'/>
    <function-decl name='bp_load' mangled-name='bp_load' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_load@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='dc3e07bc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='bp_prewarm' mangled-name='bp_prewarm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_prewarm@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-type size-in-bits='64' id='58ae8a1a'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/base/error.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <function-decl name='bp_errmsg' mangled-name='bp_errmsg' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_errmsg@@BUFPOOL_1.0'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/base/version.c' language='LANG_C11'>
    <function-decl name='bp_version' mangled-name='bp_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_version@@BUFPOOL_1.0'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/bgwriter/advice.c' language='LANG_C11'>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <class-decl name='bp_advice' size-in-bits='384' is-struct='yes' visibility='default' id='0a4cf52c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='miss_ratio' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='writes_per_get' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='gets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='current' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='recommended' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='warm' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='0a4cf52c' const='yes' id='1e794d47'/>
    <pointer-type-def type-id='1e794d47' size-in-bits='64' id='65f4e297'/>
    <pointer-type-def type-id='5bd655cb' size-in-bits='64' id='57f0d7e7'/>
    <function-decl name='bp_advise' mangled-name='bp_advise' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_advise@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='57f0d7e7'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='5bd655cb'>
      <parameter type-id='65f4e297'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/bgwriter/bgwriter.c' language='LANG_C11'>
    <typedef-decl name='bp_writer' type-id='b7d8ecef' id='d429d4cc'/>
    <pointer-type-def type-id='d429d4cc' size-in-bits='64' id='a62cf0e7'/>
    <pointer-type-def type-id='a62cf0e7' size-in-bits='64' id='65bf12b7'/>
    <class-decl name='bp_writer' is-struct='yes' visibility='default' is-declaration-only='yes' id='b7d8ecef'/>
    <function-decl name='bp_writer_open' mangled-name='bp_writer_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_writer_open@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='65bf12b7'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_writer_close' mangled-name='bp_writer_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_writer_close@@BUFPOOL_1.0'>
      <parameter type-id='a62cf0e7'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='bp_writer_wake' mangled-name='bp_writer_wake' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_writer_wake@@BUFPOOL_1.0'>
      <parameter type-id='a62cf0e7'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='bp_writer_step' mangled-name='bp_writer_step' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_writer_step@@BUFPOOL_1.0'>
      <parameter type-id='a62cf0e7'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/names.c' language='LANG_C11'>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <typedef-decl name='bp_file' type-id='89bf4ace' id='4e3ccd1d'/>
    <typedef-decl name='bp_pool' type-id='29f9c0c6' id='c9ffbf51'/>
    <pointer-type-def type-id='4e3ccd1d' size-in-bits='64' id='92de40c4'/>
    <pointer-type-def type-id='c9ffbf51' size-in-bits='64' id='5383cf2c'/>
    <class-decl name='bp_pool' is-struct='yes' visibility='default' is-declaration-only='yes' id='29f9c0c6'/>
    <class-decl name='bp_file' is-struct='yes' visibility='default' is-declaration-only='yes' id='89bf4ace'/>
    <function-decl name='bp_stale' mangled-name='bp_stale' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_stale@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_unlink' mangled-name='bp_unlink' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_unlink@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_rename' mangled-name='bp_rename' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_rename@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/open.c' language='LANG_C11'>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <pointer-type-def type-id='92de40c4' size-in-bits='64' id='21e036aa'/>
    <function-decl name='bp_open' mangled-name='bp_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_open@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f0981eeb'/>
      <parameter type-id='21e036aa'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_close' mangled-name='bp_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_close@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/recover.c' language='LANG_C11'>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <function-decl name='bp_clear_error' mangled-name='bp_clear_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_clear_error@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_discard' mangled-name='bp_discard' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_discard@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='bp_keep' mangled-name='bp_keep' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_keep@@BUFPOOL_1.1'>
      <parameter type-id='5383cf2c'/>
      <parameter type-id='80f4b756'/>
      <return type-id='9da381c4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/refresh.c' language='LANG_C11'>
    <function-decl name='bp_refresh' mangled-name='bp_refresh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_refresh@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_vouch' mangled-name='bp_vouch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_vouch@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/set_size.c' language='LANG_C11'>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <function-decl name='bp_size' mangled-name='bp_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_size@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='bp_truncate' mangled-name='bp_truncate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_truncate@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_extend' mangled-name='bp_extend' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_extend@@BUFPOOL_1.1'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/file/sync.c' language='LANG_C11'>
    <function-decl name='bp_sync' mangled-name='bp_sync' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_sync@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_checkpoint' mangled-name='bp_checkpoint' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_checkpoint@@BUFPOOL_1.0'>
      <parameter type-id='5383cf2c'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/page.c' language='LANG_C11'>
    <class-decl name='bp_page' size-in-bits='512' is-struct='yes' visibility='default' id='181de823'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='number' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='reserved' type-id='81cc5708' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='bp_page' type-id='181de823' id='a6255d58'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='384' id='81cc5708'>
      <subrange length='6' type-id='f0981eec' id='52fa524b'/>
    </array-type-def>
    <pointer-type-def type-id='a6255d58' size-in-bits='64' id='5938d0a3'/>
    <qualified-type-def type-id='5938d0a3' const='yes' id='eb0450b8'/>
    <pointer-type-def type-id='eb0450b8' size-in-bits='64' id='89cad5d6'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='bp_append' mangled-name='bp_append' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_append@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_write_after' mangled-name='bp_write_after' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_write_after@@BUFPOOL_1.0'>
      <parameter type-id='5938d0a3'/>
      <parameter type-id='92de40c4'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_relock' mangled-name='bp_relock' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_relock@@BUFPOOL_1.0'>
      <parameter type-id='5938d0a3'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_undo' mangled-name='bp_undo' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_undo@@BUFPOOL_1.0'>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_abandon' mangled-name='bp_abandon' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_abandon@@BUFPOOL_1.1'>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_put_all' mangled-name='bp_put_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_put_all@@BUFPOOL_1.0'>
      <parameter type-id='89cad5d6'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_undo_all' mangled-name='bp_undo_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_undo_all@@BUFPOOL_1.1'>
      <parameter type-id='89cad5d6'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/pread.c' language='LANG_C11'>
    <typedef-decl name='__ssize_t' type-id='95e97e5f' id='41060289'/>
    <typedef-decl name='ssize_t' type-id='41060289' id='79a0948f'/>
    <function-decl name='bp_pread' mangled-name='bp_pread' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_pread@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='79a0948f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/prefetch.c' language='LANG_C11'>
    <qualified-type-def type-id='9c313c2d' const='yes' id='c3b7ba7d'/>
    <pointer-type-def type-id='c3b7ba7d' size-in-bits='64' id='713a56f5'/>
    <function-decl name='bp_prefetch' mangled-name='bp_prefetch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_prefetch@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_prefetch_pages' mangled-name='bp_prefetch_pages' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_prefetch_pages@@BUFPOOL_1.1'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='713a56f5'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/pwrite.c' language='LANG_C11'>
    <function-decl name='bp_pwrite' mangled-name='bp_pwrite' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_pwrite@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='79a0948f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/scan.c' language='LANG_C11'>
    <typedef-decl name='bp_scan' type-id='c3bf8941' id='d02fc3c2'/>
    <pointer-type-def type-id='d02fc3c2' size-in-bits='64' id='9b6ef6d9'/>
    <pointer-type-def type-id='9b6ef6d9' size-in-bits='64' id='a2aec089'/>
    <class-decl name='bp_scan' is-struct='yes' visibility='default' is-declaration-only='yes' id='c3bf8941'/>
    <function-decl name='bp_scan_open' mangled-name='bp_scan_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_scan_open@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='f0981eeb'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='a2aec089'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_scan_next' mangled-name='bp_scan_next' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_scan_next@@BUFPOOL_1.0'>
      <parameter type-id='9b6ef6d9'/>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_scan_close' mangled-name='bp_scan_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_scan_close@@BUFPOOL_1.0'>
      <parameter type-id='9b6ef6d9'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/page/shortcut.c' language='LANG_C11'>
    <function-decl name='bp_get' mangled-name='bp_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_get@@BUFPOOL_1.0'>
      <parameter type-id='92de40c4'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='f0981eeb'/>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_edit' mangled-name='bp_edit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_edit@@BUFPOOL_1.0'>
      <parameter type-id='5938d0a3'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='bp_put' mangled-name='bp_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='bp_put@@BUFPOOL_1.0'>
      <parameter type-id='5938d0a3'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
