  task transfer;
    begin
      {s_axi_awaddr, s_axi_araddr, s_axi_wstrb, s_axi_wdata} = {{2{offset[3:0]}}, 4'hf, word};
      {s_axi_bready, s_axi_rready} = 2'b11;
      {s_axi_awvalid, s_axi_wvalid, s_axi_arvalid} = action == WRITE ? 3'b110 : 3'b001;
      while (!(action == WRITE ? s_axi_awready && s_axi_wready : s_axi_arready)) @(negedge clk);
      @(negedge clk) {s_axi_awvalid, s_axi_wvalid, s_axi_arvalid} = 0;
      while (!(s_axi_bvalid || s_axi_rvalid)) @(negedge clk);
      got = s_axi_rdata;
      @(negedge clk);
    end
  endtask
